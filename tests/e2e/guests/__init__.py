"""What runs inside guests, and what is seen of it from outside."""
