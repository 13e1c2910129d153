"""Writing files so that a crash or a full disk loses nothing."""

from gpenv.disk.writing import explained, is_reserved, require_new, whole_file, whole_files

__all__ = ["explained", "is_reserved", "require_new", "whole_file", "whole_files"]
