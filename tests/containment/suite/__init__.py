"""What the families of checks stand on."""
