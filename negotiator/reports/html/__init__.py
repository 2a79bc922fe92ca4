"""Web pages that are one file each, and need no network. All that is put into them is escaped."""
