"""The small framework that serves the pages: forms, sign-in checks, templates and rendering."""
