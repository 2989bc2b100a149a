"""Reading pictures, converting their colours, and segmenting them."""
