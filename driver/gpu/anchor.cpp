// The anchor: a small program that initialises CUDA, makes no context, and waits to be killed.
//
// NVIDIA's driver prepares a card for the first process that initialises CUDA, and undoes that after the last. Between
// two children that takes as long as a context does. Persistence mode and an open NVML do not prevent it, and this
// does.

#include <dlfcn.h>
#include <unistd.h>

int main() {
    void* library = dlopen("libcuda.so.1", RTLD_NOW);
    void* initialise = library != nullptr ? dlsym(library, "cuInit") : nullptr;
    if (initialise == nullptr || reinterpret_cast<int (*)(unsigned)>(initialise)(0) != 0) return 1;
    pause();
}
