#include "cluster/wire/tls.h"

#include "base/file.h"

#include <inttypes.h>
#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>
#include <stdlib.h>

/* TLS 1.3 limits what one AES-GCM key may encrypt, to some 360 GiB, and OpenSSL 3.0 leaves the
 * counting to us. A new key costs little, so it comes long before that. */
#define BYTES_PER_KEY (64 * TFS_MIB)

enum {
    MIN_KEY_FILE_BYTES = 32,
    MAX_KEY_FILE_BYTES = 4096
};

static const unsigned char identity[] = "tabletfs";
static const char salt[] = "tabletfs wire key 1";
static const char suite_name[] = "TLS_AES_128_GCM_SHA256";
static const unsigned char suite_number[] = {0x13, 0x01};

struct tfs_tls_key {
    SSL_CTX *context;
    unsigned char secret[SHA256_DIGEST_LENGTH];
};

struct tfs_tls {
    SSL *ssl; /* owns a memory BIO for each direction */
    bool ready;
    size_t keyed_bytes; /* encrypted with the present key */
};

/* Also empties the thread's queue of errors. */
static const char *take_reason(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return reason != NULL ? reason : "no reason given";
}

/* OpenSSL takes an external key in the form of a session, which it then owns. */
static int make_session(SSL *ssl, SSL_SESSION **out)
{
    const struct tfs_tls_key *key = SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl));
    SSL_SESSION *session = SSL_SESSION_new();
    if (session == NULL || !SSL_SESSION_set1_master_key(session, key->secret, sizeof key->secret) ||
        !SSL_SESSION_set_cipher(session, SSL_CIPHER_find(ssl, suite_number)) ||
        !SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION)) {
        SSL_SESSION_free(session);
        return 0;
    }
    *out = session;
    return 1;
}

/* There is one suite, so `digest` can only be ours. */
static int offer_key(SSL *ssl, const EVP_MD *digest __attribute__((unused)),
                     const unsigned char **name, size_t *size, SSL_SESSION **session)
{
    *name = identity;
    *size = sizeof identity - 1;
    return make_session(ssl, session);
}

static int find_key(SSL *ssl, const unsigned char *name, size_t size, SSL_SESSION **session)
{
    return size == sizeof identity - 1 && memcmp(name, identity, size) == 0 &&
           make_session(ssl, session);
}

static int derive_secret(struct tfs_file *file, const char *path, struct tfs_tls_key *key,
                         struct tfs_error *error)
{
    uint64_t size;
    TFS_TRY(tfs_file_size(file, &size, error));
    if (size < MIN_KEY_FILE_BYTES || size > MAX_KEY_FILE_BYTES)
        return tfs_fail(error, EINVAL,
                        "key file %s has %" PRIu64 " bytes, and needs %d to %d; make one with "
                        "`head -c 32 /dev/urandom`",
                        path, size, MIN_KEY_FILE_BYTES, MAX_KEY_FILE_BYTES);
    unsigned char contents[MAX_KEY_FILE_BYTES];
    int code = tfs_file_read(file, 0, contents, size, error);
    if (code == 0 && !HMAC(EVP_sha256(), salt, sizeof salt - 1, contents, size, key->secret, NULL))
        code = tfs_fail(error, EIO, "cannot derive a key: %s", take_reason());
    OPENSSL_cleanse(contents, size);
    return code;
}

static int make_context(struct tfs_tls_key *key, struct tfs_error *error)
{
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    key->context = context;
    if (context == NULL || !SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) ||
        !SSL_CTX_set_ciphersuites(context, suite_name) ||
        !SSL_CTX_set1_groups_list(context, "X25519") || !SSL_CTX_set_num_tickets(context, 0) ||
        !SSL_CTX_set_app_data(context, key))
        return tfs_fail(error, EIO, "cannot set up TLS: %s", take_reason());
    /* Whatever the machine's configuration says, a key exchange gives forward secrecy. */
    SSL_CTX_clear_options(context, SSL_OP_ALLOW_NO_DHE_KEX);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_psk_use_session_callback(context, offer_key);
    SSL_CTX_set_psk_find_session_callback(context, find_key);
    return 0;
}

int tfs_tls_key_load(struct tfs_env *env, const char *path, struct tfs_tls_key **out,
                     struct tfs_error *error)
{
    struct tfs_file *file;
    TFS_TRY(tfs_file_open(env, path, TFS_OPEN_READ, &file, error));
    struct tfs_tls_key *key = calloc(1, sizeof *key);
    int code = key == NULL ? tfs_no_memory(error) : derive_secret(file, path, key, error);
    tfs_file_close(file);
    if (code == 0)
        code = make_context(key, error);
    if (code == 0)
        *out = key;
    else
        tfs_tls_key_destroy(key);
    return code;
}

void tfs_tls_key_destroy(struct tfs_tls_key *key)
{
    if (key == NULL)
        return;
    SSL_CTX_free(key->context);
    OPENSSL_cleanse(key->secret, sizeof key->secret);
    free(key);
}

static int shake_hands(struct tfs_tls *tls, struct tfs_error *error)
{
    int result = SSL_do_handshake(tls->ssl);
    if (SSL_get_error(tls->ssl, result) == SSL_ERROR_WANT_READ)
        return 0;
    /* A handshake that used the key counts as a resumption; one by certificate does not. */
    tls->ready = result == 1 && SSL_session_reused(tls->ssl);
    if (!tls->ready)
        return tfs_fail(error, EACCES, "TLS failed (%s); both sides need the same key file",
                        take_reason());
    return 0;
}

int tfs_tls_create(const struct tfs_tls_key *key, bool client, struct tfs_tls **out,
                   struct tfs_error *error)
{
    struct tfs_tls *tls = calloc(1, sizeof *tls);
    SSL *ssl = SSL_new(key->context);
    BIO *input = BIO_new(BIO_s_mem());
    BIO *output = BIO_new(BIO_s_mem());
    ERR_clear_error();
    if (tls == NULL || ssl == NULL || input == NULL || output == NULL) {
        BIO_free(input);
        BIO_free(output);
        SSL_free(ssl);
        free(tls);
        return tfs_no_memory(error);
    }
    tls->ssl = ssl;
    SSL_set_bio(ssl, input, output);
    if (client) {
        SSL_set_verify(ssl, SSL_VERIFY_PEER, NULL); /* and no certificate is trusted */
        SSL_set_connect_state(ssl);
    } else {
        SSL_set_accept_state(ssl);
    }
    int code = shake_hands(tls, error);
    if (code == 0)
        *out = tls;
    else
        tfs_tls_destroy(tls);
    return code;
}

void tfs_tls_destroy(struct tfs_tls *tls)
{
    if (tls == NULL)
        return;
    SSL_free(tls->ssl);
    free(tls);
}

bool tfs_tls_ready(const struct tfs_tls *tls)
{
    return tls->ready;
}

int tfs_tls_decrypt(struct tfs_tls *tls, struct tfs_slice bytes, struct tfs_buffer *plain,
                    struct tfs_error *error)
{
    size_t size;
    ERR_clear_error(); /* SSL_get_error would take anything there for this connection's failure */
    if (!BIO_write_ex(SSL_get_rbio(tls->ssl), bytes.data, bytes.size, &size))
        return tfs_fail(error, ENOMEM, "TLS failed (%s)", take_reason());
    if (!tls->ready)
        TFS_TRY(shake_hands(tls, error));
    if (!tls->ready)
        return 0;
    char record[SSL3_RT_MAX_PLAIN_LENGTH];
    while (SSL_read_ex(tls->ssl, record, sizeof record, &size))
        tfs_buffer_put(plain, record, size);
    if (SSL_get_error(tls->ssl, 0) != SSL_ERROR_WANT_READ)
        return tfs_fail(error, EPROTO, "TLS failed (%s)", take_reason());
    return tfs_buffer_check(plain, error);
}

int tfs_tls_encrypt(struct tfs_tls *tls, struct tfs_slice plain, struct tfs_error *error)
{
    if (tls->keyed_bytes >= BYTES_PER_KEY) {
        if (!SSL_key_update(tls->ssl, SSL_KEY_UPDATE_NOT_REQUESTED))
            return tfs_fail(error, EPROTO, "TLS failed (%s)", take_reason());
        tls->keyed_bytes = 0;
    }
    tls->keyed_bytes += plain.size;
    size_t size;
    if (!SSL_write_ex(tls->ssl, plain.data, plain.size, &size))
        return tfs_fail(error, EPROTO, "TLS failed (%s)", take_reason());
    return 0;
}

void tfs_tls_drain(struct tfs_tls *tls, struct tfs_buffer *out)
{
    BIO *output = SSL_get_wbio(tls->ssl);
    size_t size = BIO_ctrl_pending(output);
    char *room = size > 0 ? tfs_buffer_reserve(out, size) : NULL;
    if (room != NULL && BIO_read_ex(output, room, size, &size))
        out->size += size;
}
