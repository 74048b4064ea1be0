/* The calls that the backend's probe makes to the NVIDIA driver, answered from the environment. */
#include <stdlib.h>

static int setting(const char* name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }

int cuInit(unsigned flags) { return flags ? 1 : setting("EMULATED_INIT", 0); }

int cuDriverGetVersion(int* version) {
    *version = setting("EMULATED_DRIVER", 13000);
    return 0;
}

int cuDeviceGetCount(int* count) {
    *count = setting("EMULATED_DEVICES", 1);
    return 0;
}

int cuDeviceGet(int* device, int ordinal) {
    *device = ordinal;
    return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
    const int capability = setting("EMULATED_CAPABILITY", 90);
    *value = attribute == 75 ? capability / 10 : attribute == 76 ? capability % 10 : 0;
    return device;
}
