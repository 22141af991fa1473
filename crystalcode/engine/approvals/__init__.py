"""What a call may touch, and who must agree to it."""
