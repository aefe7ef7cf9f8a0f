/* Preloaded in front of Oclgrind, whose queues are not thread-safe. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>

/* OpenCL passes only integers and pointers, and at most ten to any of these functions. */
typedef intptr_t argument;
typedef argument api_function(argument, argument, argument, argument, argument, argument, argument,
                              argument, argument, argument);

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

#define LOCKED(name)                                                                               \
    api_function name;                                                                             \
    argument name(argument a, argument b, argument c, argument d, argument e, argument f,          \
                  argument g, argument h, argument i, argument j)                                  \
    {                                                                                              \
        pthread_mutex_lock(&lock);                                                                 \
        const argument result =                                                                    \
            ((api_function *)dlsym(RTLD_NEXT, #name))(a, b, c, d, e, f, g, h, i, j);               \
        pthread_mutex_unlock(&lock);                                                               \
        return result;                                                                             \
    }

LOCKED(clBuildProgram)
LOCKED(clCreateBuffer)
LOCKED(clCreateSubBuffer)
LOCKED(clEnqueueBarrierWithWaitList)
LOCKED(clEnqueueFillBuffer)
LOCKED(clEnqueueMapBuffer)
LOCKED(clEnqueueMarkerWithWaitList)
LOCKED(clEnqueueNDRangeKernel)
LOCKED(clEnqueueReadBuffer)
LOCKED(clEnqueueUnmapMemObject)
LOCKED(clEnqueueWriteBuffer)
LOCKED(clFinish)
LOCKED(clFlush)
LOCKED(clGetEventInfo)
LOCKED(clReleaseEvent)
LOCKED(clReleaseMemObject)
LOCKED(clRetainEvent)
LOCKED(clWaitForEvents)
