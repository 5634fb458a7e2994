"""Recording OpenCL launches through a layer of the ICD loader, and replaying them."""
