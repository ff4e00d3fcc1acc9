"""From a run to the template: one module per route, and what the routes share."""
