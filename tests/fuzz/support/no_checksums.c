/* Stands in for ISA-L's CRC, and makes every checksum zero, so that mutated bytes reach the
 * decoders. The fuzzers link it, and the program that makes their seeds preloads it.
 *
 * All that is sent is checksummed, so this also sees every packet. If TABLETFS_RECORD names a file,
 * the bytes of each call are appended to it, after their size as a u32. */
#include <fcntl.h>
#include <isa-l/crc.h>
#include <stdlib.h>
#include <sys/uio.h>

enum {
    MAX_RECORDED_BYTES = 4096
};

static int record = -1;

__attribute__((constructor)) static void open_record(void)
{
    const char *path = getenv("TABLETFS_RECORD");
    if (path != NULL)
        record = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
}

uint32_t crc32_gzip_refl(uint32_t init_crc, const unsigned char *buf, uint64_t len)
{
    (void)init_crc;
    uint32_t size = (uint32_t)len;
    struct iovec parts[] = {{&size, sizeof size}, {(void *)buf, size}};
    if (record >= 0 && len <= MAX_RECORDED_BYTES && writev(record, parts, 2) < 0)
        abort();
    return 0;
}
