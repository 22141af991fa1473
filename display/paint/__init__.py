"""From text to rows: measuring, wrapping, styles and widgets."""
