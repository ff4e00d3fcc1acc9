"""The same measures on any series: columns of a table, or points of a grid."""
