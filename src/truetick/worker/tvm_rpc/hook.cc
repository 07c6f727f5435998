// Times each call that TVM's virtual machine makes, on the board itself: over RPC the host cannot be a hook.
// The host puts the text of TVM's own c_api.h in front of this file.

#include <chrono>
#include <string>

namespace {

// A line for each call as it ends, and one for each run: start, end, name, then the shapes of its tensors.
std::string lines;
bool with_shapes = false;
constexpr int kDeepest = 64;
int64_t starts[kDeepest];
int depth = 0;

int64_t Now() {
  auto since = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::nanoseconds>(since).count();
}

void AppendText(const TVMFFIAny& value) {
  if (value.type_index == kTVMFFIRawStr) {
    lines += value.v_c_str;
  } else if (value.type_index == kTVMFFISmallStr) {
    lines.append(value.v_bytes, value.small_str_len);
  } else if (value.type_index == kTVMFFIStr) {
    const TVMFFIByteArray* text = TVMFFIBytesGetByteArrayPtr(value.v_obj);
    lines.append(text->data, text->size);
  }
}

void AppendNumber(int64_t number, char after) {
  lines += std::to_string(number);
  lines += after;
}

void AppendShape(const DLTensor& tensor) {
  lines += '\t';
  AppendNumber(tensor.dtype.code, ' ');
  AppendNumber(tensor.dtype.bits, ' ');
  for (int axis = 0; axis < tensor.ndim; ++axis) AppendNumber(tensor.shape[axis], ' ');
}

// Its arguments are the function, its name, whether this is before the call, its result, and then its own.
int Hook(void*, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
  result->type_index = kTVMFFIInt;
  result->v_int64 = 0;
  if (args[2].v_int64) {
    if (depth++ < kDeepest) starts[depth - 1] = Now();
    return 0;
  }
  int64_t end = Now();
  if (--depth >= kDeepest) return 0;
  AppendNumber(starts[depth], '\t');
  AppendNumber(end, '\t');
  AppendText(args[1]);
  for (int index = 4; with_shapes && index < count; ++index) {
    if (args[index].type_index == kTVMFFITensor) AppendShape(*TVMFFITensorGetDLTensorPtr(args[index].v_obj));
  }
  lines += '\n';
  return 0;
}

TVMFFIAny Any(int32_t type, const void* pointer) {
  TVMFFIAny value{};
  value.type_index = type;
  value.v_ptr = const_cast<void*>(pointer);
  return value;
}

int FunctionOf(const TVMFFIAny& module, const char* name, TVMFFIAny* function) {
  static const char kGetter[] = "ffi.ModuleGetFunction";
  TVMFFIByteArray getter_name{kGetter, sizeof kGetter - 1};
  TVMFFIObjectHandle getter = nullptr;
  if (int status = TVMFFIFunctionGetGlobal(&getter_name, &getter)) return status;
  if (getter) {
    TVMFFIAny args[] = {module, Any(kTVMFFIRawStr, name), Any(kTVMFFIBool, nullptr)};
    if (int status = TVMFFIFunctionCall(getter, args, 3, function)) return status;
  }
  if (function->type_index == kTVMFFIFunction) return 0;
  TVMFFIErrorSetRaisedFromCStr("RuntimeError", "the virtual machine takes no hook");
  return -1;
}

}  // namespace

// Its argument is the machine's module.
extern "C" int __tvm_ffi_install(void*, const TVMFFIAny* args, int32_t, TVMFFIAny*) {
  TVMFFIAny set_instrument{}, ignored{};
  TVMFFIObjectHandle hook = nullptr;
  if (int status = FunctionOf(args[0], "set_instrument", &set_instrument)) return status;
  if (int status = TVMFFIFunctionCreate(nullptr, Hook, nullptr, &hook)) return status;
  TVMFFIAny argument = Any(kTVMFFIFunction, hook);
  return TVMFFIFunctionCall(set_instrument.v_obj, &argument, 1, &ignored);
}

// Its arguments are the machine's module, the function, the count, and whether the first run gives shapes.
extern "C" int __tvm_ffi_run(void*, const TVMFFIAny* args, int32_t, TVMFFIAny* result) {
  TVMFFIAny invoke{}, function = args[1];
  if (int status = FunctionOf(args[0], "invoke_stateful", &invoke)) return status;
  lines.clear();
  for (int64_t run = 0; run < args[2].v_int64; ++run) {
    TVMFFIAny ignored{};
    with_shapes = args[3].v_int64 && run == 0;
    depth = 0;
    int64_t start = Now();
    if (int status = TVMFFIFunctionCall(invoke.v_obj, &function, 1, &ignored)) return status;
    int64_t end = Now();
    AppendNumber(start, '\t');
    AppendNumber(end, '\n');
  }
  TVMFFIObjectDecRef(invoke.v_obj);
  result->type_index = kTVMFFIRawStr;
  result->v_c_str = lines.c_str();
  return 0;
}
