"""The architecture map: a plan laid out as one SVG drawing, with its traffic."""
