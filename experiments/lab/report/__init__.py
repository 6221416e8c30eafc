"""The page that shows every question. It loops over the studies, and knows none by name."""
