// Calls a profiler as TFLite Micro's interpreter does: by operator type alone, and with nesting.
#include "truetick_tflm.h"

namespace {

__attribute__((noinline)) void run_operator(tflite::MicroProfilerInterface *profiler, const char *tag,
                                            uint32_t turns, const char *inner = nullptr)
{
    uint32_t handle = profiler->BeginEvent(tag);
    if (inner) {
        run_operator(profiler, inner, 1000);
    }
    __asm__ volatile("1: subs %0, #1\n\tbne 1b" : "+r"(turns) : : "cc");
    profiler->EndEvent(handle);
}

}  // namespace

extern "C" int invoke()
{
    truetick::Profiler profiler;
    run_operator(&profiler, "CONV_2D", 8000);
    run_operator(&profiler, "CONV_2D", 4000, "DECOMPRESS");
    run_operator(&profiler, "SOFTMAX", 2000);
    return 0;
}
