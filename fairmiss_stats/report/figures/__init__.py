"""Figures, drawn by matplotlib. Only `sheet`, `lettering` and `files` import it, once a picture is asked for."""
