"""What every HTTP edge shares: bounded bodies and connections, and the threads that run services."""
