"""The `Rows` of an array on a GPU. What has no kernel here runs through the array API."""

from covey.rows.gpu.array import GpuArray


class GpuRows(GpuArray):
    pass
