"""What the file tools share: finding the text to change, and making the change whole or not at all."""
