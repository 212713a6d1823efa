"""The system's own sandboxes. They are told what to allow, and know no rules."""
