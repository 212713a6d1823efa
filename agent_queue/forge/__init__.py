"""GitHub and Gitea, behind one interface. They know no rules."""
