// Loops that vectorize, at every short length and with every near overlap.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define KERNEL __attribute__((noinline)) static long
#define EACH(i) for (int i = 0; i < n; i++)

KERNEL add(void *to, void *from, int n) { int *a = to, *b = from; EACH(i) a[i] = (unsigned)a[i] + b[i]; return 0; }
KERNEL mask(void *to, void *from, int n) { uint8_t *a = to, *b = from; EACH(i) a[i] = b[i] ^ 0x5a; return 0; }
KERNEL widen(void *to, void *from, int n) { int *a = to; uint8_t *b = from; EACH(i) a[i] = b[i] * 4 + i; return 0; }
KERNEL narrow(void *to, void *from, int n) { uint8_t *a = to; int *b = from; EACH(i) a[i] = b[i] >> 3; return 0; }
KERNEL reverse(void *to, void *from, int n) { int *a = to, *b = from; EACH(i) a[n - 1 - i] = ~b[i]; return 0; }
KERNEL slide(void *to, void *from, int n) {
    uint16_t *p = (uint16_t *)to + n;
    unsigned window = *(uint8_t *)from * 128;
    while (n--) { unsigned old = *--p; *p = old >= window ? old - window : 0; }
    return 0;
}
KERNEL count(void *to, void *from, int n) { uint8_t *b = from; int hits = 3; EACH(i) hits += b[i] < 10; return hits; }
KERNEL sum(void *to, void *from, int n) { uint64_t *b = from, total = 1; EACH(i) total -= b[i]; return total; }
KERNEL peak(void *to, void *from, int n) { short *b = from, top = -9; EACH(i) top = b[i] > top ? b[i] : top; return top; }
KERNEL last(void *to, void *from, int n) { int *a = to, *b = from, x = 0; EACH(i) a[i] = x = b[i] & 77; return x; }
KERNEL scale(void *to, void *from, int n) { float *a = to; short *b = from; EACH(i) a[i] = b[i] * 0.25f + 1; return 0; }
KERNEL dot(void *to, void *from, int n) {
#pragma clang fp reassociate(on)
    signed char *a = to, *b = from;
    float total = 0.5f;
    EACH(i) total += (float)(a[i] / 8 * (b[i] / 8));
    return total * 2;
}

int main(void) {
    long (*const kernels[])(void *, void *, int) = {add, mask, widen, narrow, reverse, slide, count, sum, peak, last, scale, dot};
    static _Alignas(8) uint8_t original[512], bytes[512];
    for (unsigned i = 0; i < sizeof bytes; i++) original[i] = (i * 2654435761u) >> 13;
    for (unsigned kernel = 0; kernel < sizeof kernels / sizeof *kernels; kernel++) {
        uint64_t hash = 0;
        // Only bytes may overlap what has another type.
        int first_to = kernels[kernel] == scale ? 256 : 0;
        for (int n = 0; n <= 40; n++)
            for (int to = first_to; to <= 320; to += 4) {
                memcpy(bytes, original, sizeof bytes);
                hash += kernels[kernel](bytes + to, bytes + 160, n);
                for (unsigned i = 0; i < sizeof bytes; i++) hash = hash * 31 + bytes[i];
            }
        printf("%u %lx\n", kernel, (unsigned long)hash);
    }
}
