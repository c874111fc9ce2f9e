/* Lifetimes, faults, devices and memory. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stand_in.h"

static int live, violations;

int stand_in_live_objects(void) { return live; }

/* Breaches that the real library would answer with undefined behaviour, since this was last asked. */
int stand_in_take_violations(void) {
    int count = violations;
    violations = 0;
    return count;
}

void violation(const char *what) {
    fprintf(stderr, "NNAPI stand-in: %s\n", what);
    violations++;
}

void *create(Kind kind, size_t size) {
    Object *object = calloc(1, size);
    object->kind = kind;
    live++;
    return object;
}

int usable(const void *object, Kind kind) {
    REQUIRE(object, UNEXPECTED_NULL);
    if (((const Object *)object)->kind == kind) return NO_ERROR;
    violation("an object was used after it was freed, or as another kind");
    return BAD_DATA;
}

bool destroy(void *pointer, Kind kind) {
    Object *object = pointer;
    CHECK(usable(object, kind) == NO_ERROR);
    if (object->users) {
        violation("an object was freed while another depended on it");
        return false;
    }
    object->kind = FREED;
    live--;
    return true;
}

bool has_fault(const char *name) {
    const char *fault = getenv("STAND_IN_FAULT");
    return fault && !strcmp(fault, name);
}

uint32_t checksum(const void *bytes, size_t length) {
    uint32_t sum = 0;
    for (size_t i = 0; i < length; i++) sum = sum * 31 + ((const uint8_t *)bytes)[i];
    return sum;
}

static const Device REFERENCE = {"nnapi-reference", 2}, ACCELERATOR = {"stand-in", 4};

enum { NEWEST_LEVEL = 1000008 };

int64_t ANeuralNetworks_getRuntimeFeatureLevel(void) {
    const char *level = getenv("STAND_IN_RUNTIME_LEVEL");
    return level ? atol(level) : NEWEST_LEVEL;
}

int64_t level_of(const Device *device) {
    const char *level = getenv("STAND_IN_LEVEL");
    return level && device == &ACCELERATOR ? atol(level) : NEWEST_LEVEL;
}

int valid_devices(const Device *const *devices, uint32_t count) {
    REQUIRE(devices, UNEXPECTED_NULL);
    REQUIRE(count, BAD_DATA);
    FOR (i, count) {
        REQUIRE(devices[i] == &REFERENCE || devices[i] == &ACCELERATOR, BAD_DATA);
        FOR (j, i) REQUIRE(devices[i] != devices[j], BAD_DATA);
    }
    return NO_ERROR;
}

bool supports(const Device *const *devices, int count, const Model *model, const Operation *operation) {
    const char *lacking = getenv("STAND_IN_UNSUPPORTED");
    FOR (i, count) {
        bool lacks = devices[i] == &ACCELERATOR && lacking && atoi(lacking) == operation->code;
        if (!lacks && level_of(devices[i]) >= level_needed(model, operation)) return true;
    }
    return false;
}

static uint32_t device_count(void) { return has_fault("reference-only") ? 1 : 2; }

int ANeuralNetworks_getDeviceCount(uint32_t *count) {
    REQUIRE(count, UNEXPECTED_NULL);
    *count = device_count();
    return NO_ERROR;
}

int ANeuralNetworks_getDevice(uint32_t index, const Device **device) {
    REQUIRE(device, UNEXPECTED_NULL);
    REQUIRE(index < device_count(), BAD_DATA);
    *device = index + 1 == device_count() ? &REFERENCE : &ACCELERATOR;
    return NO_ERROR;
}

int ANeuralNetworksDevice_getName(const Device *device, const char **name) {
    TRY(valid_devices(&device, 1));
    *name = device->name;
    return NO_ERROR;
}

int ANeuralNetworksDevice_getType(const Device *device, int32_t *type) {
    TRY(valid_devices(&device, 1));
    *type = device->type;
    return NO_ERROR;
}

int ANeuralNetworksDevice_getVersion(const Device *device, const char **version) {
    TRY(valid_devices(&device, 1));
    *version = "1.0";
    return NO_ERROR;
}

int ANeuralNetworksDevice_getFeatureLevel(const Device *device, int64_t *level) {
    TRY(valid_devices(&device, 1));
    *level = level_of(device);
    return NO_ERROR;
}

int ANeuralNetworksDevice_wait(const Device *device) {
    TRY(valid_devices(&device, 1));
    return has_fault("dead-device") ? DEAD_OBJECT : NO_ERROR;
}

int ANeuralNetworksMemory_createFromFd(size_t size, int protect, int fd, size_t offset, Memory **out) {
    REQUIRE(out, UNEXPECTED_NULL);
    REQUIRE(size && fd >= 0 && offset % sysconf(_SC_PAGESIZE) == 0, BAD_DATA);
    char *bytes = mmap(NULL, size, protect, MAP_SHARED, fd, offset);
    REQUIRE(bytes != MAP_FAILED, UNMAPPABLE);
    *out = create(MEMORY, sizeof **out);
    **out = (Memory){(*out)->object, bytes, size, protect, true};
    return NO_ERROR;
}

/* The real struct is opaque, so the tests make up this one. */
typedef struct {
    char *bytes;
    size_t size;
} HardwareBuffer;

int ANeuralNetworksMemory_createFromAHardwareBuffer(const HardwareBuffer *buffer, Memory **out) {
    REQUIRE(buffer && out, UNEXPECTED_NULL);
    *out = create(MEMORY, sizeof **out);
    **out = (Memory){(*out)->object, buffer->bytes, buffer->size, PROT_READ | PROT_WRITE, false};
    return NO_ERROR;
}

void ANeuralNetworksMemory_free(Memory *memory) {
    if (destroy(memory, MEMORY) && memory->is_mapped) munmap(memory->bytes, memory->size);
}
