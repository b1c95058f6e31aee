"""What a git checkout tells: its repo, its commits, and whether citations still hold in it."""
