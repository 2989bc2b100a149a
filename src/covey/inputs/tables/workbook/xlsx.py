"""Reads the details of an .xlsx sheet: formats, formulas, hidden columns and merged cells."""

import posixpath
from functools import cache
from string import digits
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

from xlsxwriter.utility import xl_cell_to_rowcol

from covey.inputs.tables.number_formats import GENERAL, NumberFormat, number_format
from covey.inputs.tables.stored import Formula
from covey.inputs.tables.workbook.details import Address, SheetDetails
from covey.inputs.tables.workbook.formulas import copied

_TRUE = ("1", "true")


class XlsxPackage:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        # The names of parts are alike in any letter case.
        self._names = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        links = self._links("")
        main = next((path for _, kind, path in links if kind == "officeDocument"), "")
        self._workbook = self._tree(main) if main.endswith(".xml") else Element("")
        self._parts = self._links(main)

    def details(self, name: str) -> SheetDetails | None:
        """Scans a sheet; None if it is not XML, as in an .xlsb file."""
        sheets = self._workbook.iterfind("{*}sheets/{*}sheet")
        sheet = next((sheet for sheet in sheets if sheet.get("name") == name), Element(""))
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        if not (path := next((path for key, _, path in self._parts if key == link), None)):
            return None
        settings = self._workbook.iterfind("{*}calcPr")
        awaits_calculation = any(found.get("fullCalcOnLoad") in _TRUE for found in settings)
        scan = _SheetScan(self._formats(), sheet.tag.removesuffix("sheet"), awaits_calculation)
        with self._archive.open(self._names[path.lower()]) as file:
            for _, element in iterparse(file):
                if read := scan.readers.get(element.tag):
                    read(element)
                    element.clear()
        return scan.details()

    def _formats(self) -> list[NumberFormat]:
        """The number format of each cell style."""
        styles = self._tree(next((path for _, kind, path in self._parts if kind == "styles"), ""))
        declared = styles.iterfind("{*}numFmts/{*}numFmt")
        codes = {found.get("numFmtId"): found.get("formatCode", "") for found in declared}
        keys = [style.get("numFmtId", "0") for style in styles.iterfind("{*}cellXfs/{*}xf")]
        return [number_format(codes.get(key, int(key))) for key in keys] or [GENERAL]

    def _links(self, path: str) -> list[tuple[str, str, str]]:
        """The id, kind and path of each part that this one refers to."""
        folder, name = posixpath.split(path)
        return [
            (
                link.get("Id", ""),
                posixpath.basename(link.get("Type", "")),
                posixpath.normpath(posixpath.join(folder, link.get("Target", ""))).lstrip("/"),
            )
            for link in self._tree(posixpath.join(folder, "_rels", f"{name}.rels"))
        ]

    def _tree(self, path: str) -> Element:
        name = self._names.get(path.lower())
        return fromstring(self._archive.read(name)) if name else Element("")


class _SheetScan:
    """Gathers the details from a sheet's elements, as they are parsed."""

    def __init__(
        self, formats: list[NumberFormat], namespace: str, awaits_calculation: bool
    ) -> None:
        self.readers = {
            f"{namespace}row": self._read_row,
            f"{namespace}col": self._read_columns,
            f"{namespace}mergeCell": self._read_merge,
        }
        self._formula_tag, self._value_tag = f"{namespace}f", f"{namespace}v"
        self._details, self._row = SheetDetails(formats), -1
        self._column_of = cache(lambda letters: xl_cell_to_rowcol(f"{letters.upper()}1")[1])
        self._shared: dict[str | None, tuple[str, Address]] = {}
        # Some scripts store 0 for every result, and ask for a calculation on opening.
        self._placeholders = (None, "", "0") if awaits_calculation else (None, "")
        self._zeros: dict[Address, Formula] = {}
        self._computed_columns: set[int] = set()

    def details(self) -> SheetDetails:
        """What was found. A 0 is a true result in a column where another formula has one."""
        for (row, column), formula in self._zeros.items():
            if column not in self._computed_columns:
                self._details.corrections[row, column] = formula
        return self._details

    def _read_columns(self, element: Element) -> None:
        if element.get("hidden") in _TRUE or float(element.get("width", 1)) == 0:
            first, last = int(element.attrib["min"]), int(element.attrib["max"])
            self._details.hidden.append(range(first - 1, last))

    def _read_merge(self, element: Element) -> None:
        first, _, last = element.attrib["ref"].partition(":")
        self._details.merged.append((xl_cell_to_rowcol(first), xl_cell_to_rowcol(last or first)))

    def _read_row(self, element: Element) -> None:
        """Notes a row's cells. A row or a cell with no address follows the one before."""
        self._row = row = int(element.get("r", self._row + 2)) - 1
        column = -1
        for cell in element:
            if address := cell.get("r"):
                letters = address.rstrip(digits)
                row, column = int(address[len(letters) :]) - 1, self._column_of(letters)
            else:
                column += 1
            if not len(cell):
                continue
            self._details.filled.extend((row, column, int(cell.get("s") or 0)))
            value = cell.findtext(self._value_tag)
            if (formula := cell.find(self._formula_tag)) is not None:
                self._read_formula(formula, (row, column), value, cell.get("t"))
            if value and value[0] == "-" and cell.get("s") and cell.get("t", "n") == "n":
                self._details.negatives[row, column] = float(value)

    def _read_formula(
        self, element: Element, address: Address, result: str | None, result_type: str | None
    ) -> None:
        text, kind = f"={element.text or ''}", element.get("t")
        if kind == "shared" and element.text:
            self._shared[element.get("si")] = text, address
        if result not in self._placeholders or (result == "" and result_type == "str"):
            if result_type != "e":
                self._computed_columns.add(address[1])
            return
        if kind == "shared" and not element.text:
            original, origin = self._shared[element.get("si")]
            text = copied(original, address[0] - origin[0], address[1] - origin[1])
        spans_cells = kind != "shared" and ":" in element.get("ref", "")
        formula = Formula(f"{{{text}}}" if kind == "array" else text, is_live=not spans_cells)
        (self._zeros if result else self._details.corrections)[address] = formula
