"""The stored documents, and how they are shown in a terminal and on a page."""
