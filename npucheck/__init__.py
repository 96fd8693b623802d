"""Preflight checker for Huawei Ascend NPU machines."""

__version__ = "0.1.0"
