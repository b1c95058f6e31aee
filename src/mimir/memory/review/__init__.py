"""What people use to look after a memory: browsing, the review queues and undo."""
