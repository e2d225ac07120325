"""Raw outcome -> verdict, category and cleaned error. Pure."""
