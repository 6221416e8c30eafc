"""What the scripts share. Internal, apart from the names that the docs show."""
