"""The least that any live check must do: start the driver, make a context, and start cuDNN."""

import ctypes
import glob
import sysconfig

driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert driver.cuInit(0) == 0
assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert driver.cuCtxSetCurrent(context) == 0
cudnn = ctypes.CDLL(glob.glob(f"{sysconfig.get_path('purelib')}/nvidia/*/lib/libcudnn.so.9")[0])
assert cudnn.cudnnCreate(ctypes.byref(ctypes.c_void_p())) == 0
print("ok")
