"""This package puts GitHub and Gitea behind one interface. It makes no decisions."""
