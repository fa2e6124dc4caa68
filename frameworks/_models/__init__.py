"""Running a user's model as it would be served, in each framework that has models.

base        `ServedModel`, which a framework's adapter returns from `load_model`
calls       a call's arguments, and the arrays in its result
in_torch    a PyTorch module
in_keras    a Keras model or layer, on TensorFlow
in_paddle   a Paddle layer
in_onnx     an .onnx file, in ONNX Runtime
onnx_files  reading what an .onnx file takes, and converting one to a lower precision
"""
