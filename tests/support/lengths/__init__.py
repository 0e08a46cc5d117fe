"""The least that an analysis needs. tests/pipeline/test_registry.py adds this folder to a copy of regnum."""
