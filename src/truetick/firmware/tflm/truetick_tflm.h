// Reports TFLite Micro's operators to the agent: pass a truetick::Profiler to the MicroInterpreter.
// A build with TF_LITE_STRIP_ERROR_STRINGS, as a release build is, reports none.
// It has been compiled only against a stand-in for TFLite Micro's header.
#ifndef TRUETICK_TFLM_H
#define TRUETICK_TFLM_H

#include "tensorflow/lite/micro/micro_profiler_interface.h"
#include "truetick.h"

namespace truetick {

class Profiler : public tflite::MicroProfilerInterface {
public:
    // TFLite Micro's events are scoped, so the one that ends is always the latest and needs no handle.
    uint32_t BeginEvent(const char *tag) override
    {
        truetick_begin(tag ? tag : "unknown", nullptr);
        return 0;
    }

    void EndEvent(uint32_t) override { truetick_end(); }

    // Keeps the virtual destructor from linking in a heap.
    static void operator delete(void *) {}
};

}  // namespace truetick

#endif
