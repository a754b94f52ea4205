"""Tables, maps, the model card, the report page and ONNX."""
