"""What any part of the program needs: errors, records, files, text, JSON and the standard streams."""
