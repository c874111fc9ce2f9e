"""Calls of PyTorch's operators by name, which are what the fx and Vulkan payloads hold."""
