"""Rows of the meter as CICFlowMeter's CSV."""

from typing import BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgeward.flows.columns import FLOW_FEATURES, HEADERS
from edgeward.flows.packets import address_text
from edgeward.flows.rows import Rows

# Everything else is a whole number, and much faster to print as one.
FRACTIONAL = ("_mean", "_std", "_var", "_per_s", "_avg", "_ratio", "_size")
OCTETS = pl.Series([str(octet) for octet in range(256)])


def measured_columns(dialect: str) -> list[str]:
    return [name for name in FLOW_FEATURES if name in HEADERS[dialect]]


class FlowWriter:
    def __init__(self, file: BinaryIO, dialect: str) -> None:
        self.written = 0
        self._file = file
        self._legacy = dialect == "legacy"
        self._headers = HEADERS[dialect]
        self._measured = measured_columns(dialect)
        file.write(",".join(self._headers.values()).encode() + b"\n")

    def write(self, rows: Rows) -> None:
        subjects = rows.subjects
        table = pl.DataFrame(
            {
                "src_ip": _addresses(subjects["src_hi"], subjects["src_lo"]),
                "dst_ip": _addresses(subjects["dst_hi"], subjects["dst_lo"]),
                "turned": _ranks_higher(subjects) if self._legacy else subjects["turned"] != 0,
                **{
                    name: subjects[name]
                    for name in ("src_port", "dst_port", "protocol", "start_us")
                },
                **{
                    name: column if self._is_fractional(name) else column.astype(np.int64)
                    for name, column in zip(self._measured, _columns(rows.features), strict=True)
                },
            }
        )
        onward = ("src_ip", "dst_ip", "src_port", "dst_port", "protocol")
        back = ("dst_ip", "src_ip", "dst_port", "src_port", "protocol")
        identity = [
            pl.when("turned").then(b).otherwise(a) for a, b in zip(onward, back, strict=True)
        ]
        rates = pl.col("bytes_per_s", "packets_per_s")
        table = table.with_columns(
            rates.cast(pl.String).replace("inf", "Infinity") if self._legacy else rates,
            flow_id=pl.concat_str(identity, separator="-"),
            timestamp=pl.col("start_us").cast(pl.Datetime("us")),
            label=pl.lit("No Label" if self._legacy else "NeedManualLabel"),
        )
        text = table.select(*self._headers)
        text.write_csv(
            self._file,
            include_header=False,
            quote_style="never",
            datetime_format="%d/%m/%Y %I:%M:%S" if self._legacy else "%Y-%m-%d %H:%M:%S%.f",
        )
        self.written += len(subjects)

    def _is_fractional(self, name: str) -> bool:
        divided = not self._legacy and ("bulk" in name or "subflow" in name)
        return divided or name.endswith(FRACTIONAL)


def _columns(features: NDArray[np.float64]) -> NDArray[np.float64]:
    """The transpose, copied in strips that fit the cache."""
    columns = np.empty(features.shape[::-1])
    for start in range(0, len(features), 256):
        columns[:, start : start + 256] = features[start : start + 256].T
    return columns


def _addresses(hi: NDArray[np.uint64], lo: NDArray[np.uint64]) -> pl.Series:
    octets = [OCTETS.gather(lo >> shift & 255) for shift in (24, 16, 8, 0)]
    text = pl.select(pl.concat_str(octets, separator=".")).to_series()
    ipv6 = np.flatnonzero((hi != 0) | (lo >> 32 != 0xFFFF))
    if not len(ipv6):
        return text
    return text.scatter(ipv6, list(map(address_text, hi[ipv6].tolist(), lo[ipv6].tolist())))


def _ranks_higher(subjects: NDArray[np.void]) -> NDArray[np.bool_]:
    """The legacy Flow ID puts the lower address first, comparing octets as signed bytes."""
    signs = np.uint64(0x8080808080808080)
    src_hi, src_lo, dst_hi, dst_lo = (
        subjects[name] ^ signs for name in ("src_hi", "src_lo", "dst_hi", "dst_lo")
    )
    return np.asarray(np.where(src_hi == dst_hi, src_lo > dst_lo, src_hi > dst_hi))
