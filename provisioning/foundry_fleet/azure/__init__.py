"""The adapters: the only code that imports an Azure SDK or sends a request."""
