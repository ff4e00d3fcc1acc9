"""Label files → stage per volume → segments → matched pieces."""
