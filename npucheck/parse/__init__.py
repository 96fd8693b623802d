"""Turn raw evidence and pasted text into Facts. One module a format."""
