/* What the processor can do at best, for benchmarks/limits.py. Each function returns a rate per
 * second, on OpenMP's threads, which llama.cpp uses too. */

#include <omp.h>
#include <stddef.h>

/* Each thread reads its part as several streams, and prefetches each by `lead` bytes, if any. */
double read_rate(const char *bytes, size_t size, int n_streams, int lead, int n_threads) {
    const size_t page = 4096;
    /* An odd number of lines, so that the streams meet different sets of the caches. */
    const size_t length = (size / n_threads / n_streams / page - 2) * page + 17 * 64;
    const double start = omp_get_wtime();
#pragma omp parallel num_threads(n_threads)
    {
        const char *part = bytes + size / n_threads / page * page * omp_get_thread_num();
        for (size_t at = 0; at < length; at += 64) {
            for (int stream = 0; stream < n_streams; ++stream) {
                const char *line = part + stream * length + at;
                if (lead >= (int)page) {
                    __builtin_prefetch(line + lead, 0, 2);
                } else if (lead > 0) {
                    __builtin_prefetch(line + lead, 0, 3);
                }
                (void)*(const volatile char *)line;
            }
        }
    }
    return (double)length * n_streams * n_threads / (omp_get_wtime() - start);
}

/* Twelve independent sums, of bytes that are not zero, which would save power. */
#define MULTIPLY_RATE(name, lanes, reg, instructions)                                              \
    double name(int n_threads) {                                                                   \
        const long n_rounds = 3000000;                                                             \
        const double start = omp_get_wtime();                                                      \
        _Pragma("omp parallel num_threads(n_threads)") {                                           \
            long left = n_rounds;                                                                  \
            const int bytes = 0x0B070D05;                                                          \
            __asm__ volatile("vpbroadcastd %1, %%" reg "14\n"                                      \
                             "vpbroadcastd %1, %%" reg "15\n"                                      \
                             "1: .irp sum,0,1,2,3,4,5,6,7,8,9,10,11\n" instructions "\n.endr\n"    \
                             "dec %0\njnz 1b\nvzeroupper"                                          \
                             : "+r"(left)                                                          \
                             : "m"(bytes)                                                          \
                             : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",     \
                               "xmm8", "xmm9", "xmm10", "xmm11", "xmm13", "xmm14", "xmm15");       \
        }                                                                                          \
        return 12.0 * (lanes) * n_rounds * n_threads / (omp_get_wtime() - start);                  \
    }

MULTIPLY_RATE(multiply_rate_avx2, 32, "ymm",
              "vpmaddubsw %%ymm14, %%ymm15, %%ymm13\nvpaddw %%ymm13, %%ymm\\sum, %%ymm\\sum")
MULTIPLY_RATE(multiply_rate_avx_vnni, 32, "ymm", "%{vex%} vpdpbusd %%ymm14, %%ymm15, %%ymm\\sum")
MULTIPLY_RATE(multiply_rate_avx512_vnni, 64, "zmm", "vpdpbusd %%zmm14, %%zmm15, %%zmm\\sum")
