"""From the rows in hand to tuned ridge's error at other numbers of rows."""
