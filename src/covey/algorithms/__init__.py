"""The methods themselves: rows in, a frozen result out."""
