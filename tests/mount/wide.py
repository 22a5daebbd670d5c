"""A wide table as a user handles it."""

import csv
import re

from harness import Table

FAMILIES = "CREATE TABLE (FAMILY info VERSIONS 3, FAMILY hits)"
CELLS = "row,column,timestamp,value\n"
PEOPLE = (
    "bob,info:name,1,Bob\n"
    "ann,info:name,2,Anne\n"
    "ann,info:name,3,Annie\n"
    "ann,info:name,1,Ann\n"
    "ann,info:age,1,30\n"
    "cy,hits:home,2,1\n"
    "ann,hits:home,5,7\n"
)

csv.field_size_limit(1 << 20)


def spell(data):
    return "".join(f"\\x{byte:02x}" for byte in data)


def unspell(text):
    return re.sub(rb"\\x(..)", lambda match: bytes([int(match[1], 16)]), text.encode())


class Wide(Table):
    def append(self, data):
        self.write("cells.csv", data, "a")

    def read(self, name="cells.csv"):
        return super().read(name)

    def lines(self, view=""):
        return self.read(view + "cells.csv").splitlines()[1:]

    def values(self, view=""):
        return [cell["value"] for cell in self.records(view + "cells.csv")]

    def cells(self, view=""):
        return [
            (unspell(c["row"]), unspell(c["column"]), int(c["timestamp"]), unspell(c["value"]))
            for c in self.records(view + "cells.csv")
        ]

    def rowsets_of(self, family):
        return [Table(path) for path in (self.tablet() / f"families/{family}/rowsets").iterdir()]
