"""Setting a coding agent up to use Mimir, and checking that set-up."""
