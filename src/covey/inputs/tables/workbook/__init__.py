"""Spreadsheet workbooks, whose cells each have a type and a number format of their own."""
