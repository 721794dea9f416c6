#include "workload.h"
#include "zlib.h"

int main(void) {
  uLong size = 6 << 20;
  Bytef *text = (Bytef *)make_text(size), *packed = malloc(compressBound(size)), *unpacked = malloc(size);
  for (int level = 1; level <= 9; level += 4) {
    uLong packed_size = compressBound(size), unpacked_size = size;
    if (compress2(packed, &packed_size, text, size, level) != Z_OK) return 1;
    if (uncompress(unpacked, &unpacked_size, packed, packed_size) != Z_OK) return 1;
    if (memcmp(text, unpacked, size)) return 1;
    printf("%lu %lx\n", packed_size, crc32(0, packed, packed_size));
  }
  return 0;
}
