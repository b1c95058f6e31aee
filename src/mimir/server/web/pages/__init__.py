"""The pages. Each module lists its `Page`s, and `routes.PAGES` gathers them."""
