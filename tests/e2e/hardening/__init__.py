"""How the programs are built, and how they are confined when they run."""
