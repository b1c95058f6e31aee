"""What agents' hooks do: recall memories as they become relevant, and ask for a note at durable moments."""
