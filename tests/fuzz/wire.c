/* What a peer sends: as a stream, and as the contents of one frame, whose body goes to the decoders
 * that its head calls for. */
#include "cluster/commit/message.h"
#include "cluster/copy/copy.h"
#include "cluster/master/command.h"
#include "cluster/master/protocol.h"
#include "cluster/metrics/meters.h"
#include "cluster/read/protocol.h"
#include "cluster/wire/packet.h"
#include "support/fuzz.h"

#include <stdlib.h>

static void decode_master_request(struct tfs_cursor body)
{
    struct tfs_error error;
    unsigned operation = tfs_cursor_u8(&body);
    if (operation == TFS_MASTER_CHANGE) {
        struct tfs_master_command command = {0};
        tfs_master_command_decode(&body, &command, &error);
        tfs_master_command_destroy(&command);
    } else if (operation == TFS_MASTER_BEAT) {
        struct tfs_heartbeat heartbeat = {0};
        tfs_heartbeat_decode(&body, &heartbeat, &error);
        free(heartbeat.changes.items);
    }
}

static void decode_write_request(struct tfs_slice body, struct tfs_arena *arena)
{
    struct tfs_error error;
    struct tfs_write_request request;
    if (tfs_write_request_decode(body, &request, &error) != 0)
        return;
    struct tfs_cursor cursor = tfs_cursor_of(request.filter);
    struct tfs_filter filter;
    tfs_filter_decode(&cursor, arena, &filter, &error);
    struct tfs_buffer entry = {0};
    tfs_command_encode(&entry, &request.command, NULL);
    fuzz_decode_command(tfs_buffer_slice(&entry));
    tfs_buffer_destroy(&entry);
}

/* Only the asker knows what a reply is for, so each decoder gets it. */
static void decode_read_answer(struct tfs_cursor body, struct tfs_arena *arena)
{
    struct tfs_error error;
    struct tfs_segment *segments;
    struct tfs_container_info *containers;
    struct tfs_replica_info replica;
    struct tfs_tablet_description description;
    struct tfs_part_chunk part;
    struct tfs_batch *batch = NULL;
    size_t count;
    tfs_cursor_u64(&body);
    struct tfs_cursor each[] = {body, body, body, body, body, body, body};
    tfs_standing_decode(&each[0]);
    tfs_text_size_decode(&each[0]);
    tfs_segments_decode(&each[1], arena, &segments, &count, &error);
    tfs_containers_decode(&each[2], arena, &containers, &count, &error);
    tfs_description_decode(&each[3], arena, &replica, &description, &error);
    tfs_part_chunk_decode(&each[4], &part);
    tfs_commit_record_decode(&each[5]);
    tfs_cursor_u8(&each[6]);
    tfs_page_batch_decode(&each[6], &(struct tfs_scan_spec){0}, &batch, &error);
    tfs_batch_destroy(batch);
}

static void decode_master_answer(struct tfs_cursor body, struct tfs_arena *arena)
{
    struct tfs_error error;
    struct tfs_cursor each[] = {body, body, body};
    struct tfs_census census;
    struct tfs_figures figures;
    tfs_census_decode(&each[0], arena, &census, &error);
    tfs_figures_decode(&each[1], &figures, &error);
    tfs_cursor_u64(&each[2]);
    for (int skipped = 0; skipped < 3; skipped++)
        tfs_cursor_varint(&each[2]);
    const struct tfs_catalog *catalog;
    if (tfs_catalog_import(&each[2], NULL, &catalog, &error) == 0)
        tfs_catalog_release(catalog);
}

static void decode_packet(const struct tfs_packet *packet)
{
    struct tfs_error error;
    struct tfs_arena arena = {0};
    struct tfs_buffer reply = {0};
    struct tfs_cursor body = tfs_cursor_of(packet->body);
    struct tfs_question question;
    if (packet->head.type > TFS_PACKET_CALL) {
        tfs_packet_read_answer(packet, &reply, &error);
        decode_read_answer(body, &arena);
        decode_master_answer(body, &arena);
    } else if (packet->head.kind == TFS_SERVICE_RAFT) {
        fuzz_decode_raft(body);
    } else if (packet->head.kind == TFS_SERVICE_MASTER) {
        decode_master_request(body);
    } else if (packet->head.kind == TFS_SERVICE_WRITE) {
        decode_write_request(packet->body, &arena);
    } else if (packet->head.kind == TFS_SERVICE_COPY) {
        tfs_copy_request_decode(packet->body, &(struct tfs_copy_request){0}, &error);
    } else {
        tfs_question_decode(&body, &arena, &question, &error);
    }
    tfs_buffer_destroy(&reply);
    tfs_arena_destroy(&arena);
}

static void receive(struct tfs_slice bytes, bool framed)
{
    struct tfs_error error;
    struct tfs_inbox inbox = {0};
    struct tfs_wire_hello hello;
    if (framed)
        tfs_frame_begin(&inbox.bytes);
    tfs_buffer_put(&inbox.bytes, bytes.data, bytes.size);
    if (framed)
        tfs_frame_end(&inbox.bytes, 0);
    else
        tfs_inbox_take_hello(&inbox, &hello, &error);
    for (struct tfs_packet *packet; tfs_inbox_take_packet(&inbox, &packet, &error) == 0;) {
        decode_packet(packet);
        tfs_packet_destroy(packet);
    }
    tfs_buffer_destroy(&inbox.bytes);
}

void fuzz(struct tfs_cursor *input)
{
    struct tfs_slice bytes = tfs_cursor_bytes(input, input->left);
    receive(bytes, true);
    receive(bytes, false);
}
