"""The rules of the gate: what in a change must not land by itself."""
